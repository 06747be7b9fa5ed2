"""One reader for each kind of file or frame. All but PrefLib's give a `Sheet`."""
