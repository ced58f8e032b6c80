/* Where both domains see the two regions, and the I/O domain its devices. tool.system agrees. */
#define INPUT ((unsigned char *)0x40000000)
#define OUTPUT ((unsigned char *)0x50000000)
#define UART ((volatile unsigned *)0x60000000)
#define FIRMWARE ((volatile unsigned char *)0x60010000)

/* The tool calls the I/O domain twice: for the input's length, and with its result. */
enum { CHANNEL, BEGIN = 1, END };
