/* What is linked with the tool, in its own domain. The I/O domain believes none of it. */
#include <microkit.h>

#include "bailey_tool.h"
#include "layout.h"

void init(void)
{
    microkit_ppcall(CHANNEL, microkit_msginfo_new(BEGIN, 0));
    long value = bailey_tool(INPUT, microkit_mr_get(0), OUTPUT, LIMIT);
    microkit_mr_set(0, value);
    microkit_ppcall(CHANNEL, microkit_msginfo_new(END, 1));
}

void notified(microkit_channel channel) {}

/* A compiler may call these four even in freestanding code. */

void *memmove(void *to, const void *from, size_t count)
{
    unsigned char *t = to;
    const unsigned char *f = from;
    for (size_t i = 0; i < count; i++) {
        size_t at = t < f ? i : count - 1 - i;
        t[at] = f[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)to)[i] = ((const unsigned char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)to)[i] = byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t count)
{
    const unsigned char *l = left, *r = right;
    for (size_t i = 0; i < count; i++)
        if (l[i] != r[i])
            return l[i] - r[i];
    return 0;
}
