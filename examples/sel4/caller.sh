printf 123456789 | bailey-guest tool crc32
