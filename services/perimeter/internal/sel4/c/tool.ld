/* Read after Microkit's script. The tool that makes the image holds all of a domain's memory at once. */
ASSERT(_bss_end - _text <= 0x1000000, "the tool's code and static data are over 16 MiB");
