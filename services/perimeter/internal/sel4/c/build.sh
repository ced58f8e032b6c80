board=$MICROKIT_SDK/board/qemu_virt_aarch64/$MICROKIT_CONFIG
cc="$CC -mcpu=cortex-a53 -mno-outline-atomics -fno-pie -fno-stack-protector -fno-asynchronous-unwind-tables"
own="$cc -O1 -ffreestanding -I. -I$board/include -DLIMIT=$LIMIT -DGREETING=$GREETING"
link="$cc -nostdlib -static -no-pie -Wl,--build-id=none,--no-warn-rwx-segments -L$board/lib -Tmicrokit.ld"

compile_tool $cc
$own -c io.c shim.c
$link io.o -lmicrokit -o io.elf
$link shim.o tool.o tool.ld -lmicrokit -lgcc -o tool.elf
sed -i "s/@LIMIT@/$LIMIT/" tool.system
"$MICROKIT_SDK/bin/microkit" tool.system --search-path . --board qemu_virt_aarch64 --config "$MICROKIT_CONFIG" -o built -r report.txt
