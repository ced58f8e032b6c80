/*
 * The framed exchange with the host, as frame.go describes it. Whoever includes
 * this defines get and put. The build defines LIMIT and GREETING.
 */
#include <stdint.h>

enum { NONCE = 16, GUARD = 1 << 20 };
enum ending { RETURNED = 'r', FAULTED = 'f', OVERRAN = 'o' };
enum fault { BAD_READ = 1, BAD_WRITE, BAD_FETCH, BAD_ACCESS, BAD_INSTRUCTION, BAD_CALL };

static unsigned char get(void);
static void put(const void *bytes, uint64_t count);

static unsigned char nonce[NONCE];

/* Greets the host, and returns the length of the input. */
static uint64_t receive(unsigned char *in)
{
    uint64_t length = 0;
    put(GREETING, sizeof GREETING - 1);
    for (int i = 0; i < NONCE; i++)
        nonce[i] = get();
    for (int i = 0; i < 8; i++)
        length |= (uint64_t)get() << 8 * i;
    for (uint64_t i = 0; i < length && i < LIMIT; i++)
        in[i] = get();
    return length;
}

static void answer(enum ending ending, int64_t value, uint64_t address, const unsigned char *out)
{
    uint64_t head[] = { ending, value, address };
    put(nonce, NONCE);
    put(head, sizeof head);
    if (ending == RETURNED && value > 0)
        put(out, value);
    put(nonce, NONCE);
}

static void returned(int64_t value, const unsigned char *out)
{
    answer(value > LIMIT ? OVERRAN : RETURNED, value, 0, out);
}

/* Nothing is mapped for a stretch after the output. */
static void faulted(enum fault fault, uint64_t address, const unsigned char *out)
{
    uint64_t past = address - (uint64_t)out - LIMIT;
    answer(past < GUARD && (fault == BAD_WRITE || fault == BAD_ACCESS) ? OVERRAN : FAULTED, fault, address, out);
}
