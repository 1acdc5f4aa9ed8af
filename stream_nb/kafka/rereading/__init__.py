"""Reading messages from the input again, so that the window need not keep their texts.

`retention` says whether the input will hold a message for long enough, `fetching` gets its record
back, and `decoding` reads that as it was first read. `input_log` offers all that to a label store.
"""
