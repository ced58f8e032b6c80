# Every build starts with this. It leaves its product in the file "built".

# These flags take away most of what C leaves to the processor. A tool has one thread, and on seL4 no storage for others.
compile_tool() {
	case $TOOL in
	*.o) cp "$BAILEY_CAPSULE/$TOOL" tool.o ;;
	*) "$@" -std=gnu17 -O2 -ffreestanding -funsigned-char -fwrapv -ffp-contract=off -D_Thread_local= -D__thread= \
		-fmax-errors=5 -I. -c "$BAILEY_CAPSULE/$TOOL" -o tool.o ;;
	esac
	# Its other names must not meet the runner's.
	"$("$1" -print-prog-name=objcopy)" --keep-global-symbol=bailey_tool tool.o
}
