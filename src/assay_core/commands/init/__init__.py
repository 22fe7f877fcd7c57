"""`init`: the first files of a project, from packs and templates or drafted from traces."""
