import pytest

from cranioshape.cli.main import main


@pytest.fixture
def run(capfd):
    def command(*arguments):
        return main([str(argument) for argument in arguments]), *capfd.readouterr()

    return command
