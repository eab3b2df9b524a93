"""A stand-in for Slicer's module SampleData, for sources with a downloader of their own."""

from types import SimpleNamespace

SOURCES = {}


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        *, category, sampleName, uris, fileNames, nodeNames, thumbnailFileName, customDownloader
    ):
        if not all(isinstance(each, str) for each in (uris, fileNames, nodeNames)):
            raise TypeError("Slicer takes the length of each, even of a source that downloads nothing")
        SOURCES[category, sampleName] = SimpleNamespace(
            thumbnailFileName=thumbnailFileName, customDownloader=customDownloader
        )


def press(category, name):
    """What a source's button does."""
    source = SOURCES[category, name]
    source.customDownloader(source)
