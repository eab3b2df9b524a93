"""From an anatomical patch to an implant that can be made and inserted."""
