# Every build starts with this. It leaves its product in the file "built".

# These flags take away what C leaves to the processor, so that rungs agree.
compile_tool() {
	case $TOOL in
	*.o) cp "$BAILEY_CAPSULE/$TOOL" tool.o ;;
	*) "$@" -std=gnu17 -O2 -ffreestanding -funsigned-char -fwrapv -ffp-contract=off -fmax-errors=5 -I. -c "$BAILEY_CAPSULE/$TOOL" -o tool.o ;;
	esac
}
