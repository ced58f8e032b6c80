/* Prints the CRC-32 of its input, as gzip and zip compute it. */
#include <stdint.h>

#include "bailey_tool.h"

long bailey_tool(const unsigned char *in, size_t in_len, unsigned char *out, size_t out_max)
{
    uint32_t crc = ~0u;
    for (size_t i = 0; i < in_len; i++) {
        crc ^= in[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
    }
    for (int i = 0; i < 8; i++)
        out[i] = "0123456789abcdef"[~crc >> (28 - 4 * i) & 15];
    out[8] = '\n';
    return 9;
}
