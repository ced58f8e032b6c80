/* Calls a pure tool as a Linux process, with its two regions laid out as on seL4. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bailey_tool.h"
#include "frame.h"

static unsigned char *out;

static unsigned char get(void)
{
    int c = getchar_unlocked();
    if (c == EOF)
        _exit(1);
    return c;
}

static void put(const void *bytes, uint64_t count)
{
    for (ssize_t n; count > 0; bytes = (const char *)bytes + n, count -= n)
        if ((n = write(STDOUT_FILENO, bytes, count)) < 0)
            _exit(1);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    faulted(signal == SIGSEGV || signal == SIGBUS ? BAD_ACCESS : BAD_INSTRUCTION, (uint64_t)info->si_addr, out);
    _exit(0);
}

static unsigned char *region(void)
{
    unsigned char *all = mmap(NULL, LIMIT + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || mprotect(all + GUARD, LIMIT, PROT_READ | PROT_WRITE))
        _exit(1);
    return all + GUARD;
}

int main(void)
{
    /* The tool may have used up its own stack. */
    static char stack[1 << 16];
    static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP };
    unsigned char *in = region();
    out = region();
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK }, NULL);

    uint64_t length = receive(in);
    if (mprotect(in, LIMIT, PROT_READ))
        return 1;
    returned(bailey_tool(in, length, out, LIMIT), out);
    return 0;
}
