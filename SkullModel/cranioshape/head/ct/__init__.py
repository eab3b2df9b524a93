"""The skull among all else that is as dense as bone, in a CT or a mask."""
