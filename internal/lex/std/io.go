package std

import (
	"bufio"
	"io"
	"os"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func (w *World) ioModule() table {
	return table{
		"argv":     f0(func(m machine) *value.List { return strList(m, w.Argv) }),
		"print":    f1(w.print),
		"read":     f1(readFile).orErr(),
		"readline": f0(w.readline),
		"write":    f2(writeFile).orErr(),
	}
}

// print makes one write for each line, so a program that is killed has lost nothing.
func (w *World) print(m machine, line value.Str) value.Unit {
	writeLine(m, w.Stdout, string(line))
	return value.Unit{}
}

func writeLine(m machine, to io.Writer, line string) {
	if payCopy(m, len(line)); to == nil {
		return
	}
	if _, err := io.WriteString(to, line+"\n"); err != nil {
		m.Fail("cannot write a line: %s", cause(err))
	}
}

func (w *World) readline(m machine) value.Value {
	if w.Stdin == nil {
		return value.None
	}
	if w.input == nil {
		w.input = bufio.NewReader(w.Stdin)
	}
	return option(readLine(m, w.input))
}

func readFile(m machine, path value.Str) value.Value {
	file, err := os.Open(string(path))
	if err != nil {
		return failure("%s", cause(err))
	}
	defer file.Close()
	text, err := readAll(file, maxText)
	switch payCopy(m, len(text)); {
	case err != nil:
		return failure("%s", cause(err))
	case !utf8.ValidString(text):
		return failure("the file is not UTF-8")
	}
	return value.Ok(value.Str(text))
}

func writeFile(_ machine, path, text value.Str) value.Value {
	if err := os.WriteFile(string(path), []byte(text), 0o666); err != nil {
		return failure("%s", cause(err))
	}
	return done()
}

func strList(m machine, texts []string) *value.List {
	items := room(m, len(texts), value.Size)
	for _, text := range texts {
		items = append(items, lossy(text))
	}
	return value.NewList(items...)
}
