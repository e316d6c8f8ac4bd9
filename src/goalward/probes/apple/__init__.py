"""`probe ios` and `probe macos`: building, launching and photographing an app."""
