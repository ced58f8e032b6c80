/*
 * The I/O domain. It alone has devices: the host's frame comes through QEMU's firmware
 * configuration, and the answer leaves by the UART. It is the tool's parent, so the kernel
 * sends it the tool's faults, and it has the higher priority, so the tool runs
 * only once the input is whole, and never while the output is sent.
 */
#include <microkit.h>

#include "frame.h"
#include "layout.h"

/* A PL011's registers, as indexes of words, and their bits. */
enum { DATA = 0, FLAGS = 6, LINE = 11, CONTROL = 12 };
enum { FULL = 1 << 5, EIGHT_BITS_WITH_FIFO = 0x70, SEND = 0x101 };
/* A file in the firmware's directory is a size, an item, two spare bytes and a name. */
enum { SELECTOR = 8, DIRECTORY = 0x19, NAME_SIZE = 56 };
enum { TOOL = 1, WRITING = 1 << 6 };

static uint64_t length;

static unsigned char get(void)
{
    return FIRMWARE[0];
}

static uint32_t get_big_endian(int bytes)
{
    uint32_t value = 0;
    while (bytes--)
        value = value << 8 | get();
    return value;
}

static void choose(uint16_t item)
{
    *(volatile uint16_t *)(FIRMWARE + SELECTOR) = __builtin_bswap16(item);
}

/* Reports whether get now gives the host's frame. */
static int find_frame(void)
{
    static const char name[NAME_SIZE] = "opt/bailey";
    choose(DIRECTORY);
    for (uint32_t files = get_big_endian(4); files > 0; files--) {
        get_big_endian(4);
        uint16_t item = get_big_endian(4) >> 16;
        int same = 1;
        for (int i = 0; i < NAME_SIZE; i++)
            same &= get() == name[i];
        if (same) {
            choose(item);
            return 1;
        }
    }
    return 0;
}

static void put(const void *bytes, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        while (UART[FLAGS] & FULL)
            ;
        UART[DATA] = ((const unsigned char *)bytes)[i];
    }
}

void init(void)
{
    UART[LINE] = EIGHT_BITS_WITH_FIFO;
    UART[CONTROL] = SEND;
    if (find_frame())
        length = receive(INPUT);
    else
        microkit_pd_stop(TOOL);
}

void notified(microkit_channel channel) {}

microkit_msginfo protected(microkit_channel channel, microkit_msginfo message)
{
    if (microkit_msginfo_get_label(message) == BEGIN) {
        microkit_mr_set(0, length);
        return microkit_msginfo_new(0, 1);
    }
    returned(microkit_mr_get(0), OUTPUT);
    microkit_pd_stop(TOOL);
    return microkit_msginfo_new(0, 0);
}

/* With no reply, the tool stays stopped. */
seL4_Bool fault(microkit_child child, microkit_msginfo message, microkit_msginfo *reply)
{
    switch (microkit_msginfo_get_label(message)) {
    case seL4_Fault_VMFault: {
        enum fault kind = microkit_mr_get(seL4_VMFault_FSR) & WRITING ? BAD_WRITE : BAD_READ;
        faulted(microkit_mr_get(seL4_VMFault_PrefetchFault) ? BAD_FETCH : kind, microkit_mr_get(seL4_VMFault_Addr), OUTPUT);
        break;
    }
    case seL4_Fault_CapFault:
    case seL4_Fault_UnknownSyscall:
        faulted(BAD_CALL, 0, OUTPUT);
        break;
    default:
        faulted(BAD_INSTRUCTION, microkit_mr_get(0), OUTPUT);
    }
    return seL4_False;
}
