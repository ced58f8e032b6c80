compile_tool cc
cc -O1 -I. -DLIMIT="$LIMIT" -DGREETING="$GREETING" hosted.c tool.o -o built
