package std

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

type level int

// The zero level is info, where a logger starts.
const (
	debugLevel level = iota - 1
	infoLevel
	warnLevel
	errorLevel
)

func (l level) String() string { return [...]string{"debug", "info", "warn", "error"}[l-debugLevel] }

type logger struct {
	least  level
	asJSON bool
	// file is nil while lines go to Stderr.
	file *os.File
}

func (w *World) logModule() table {
	return table{
		"debug": w.logging(debugLevel), "info": w.logging(infoLevel), "warn": w.logging(warnLevel), "error": w.logging(errorLevel),
		"set_format": f1(w.log.setFormat),
		"set_level":  f1(w.log.setLevel),
		"set_sink":   f1(w.log.setSink).orErr(),
	}
}

func (w *World) logging(l level) function {
	return f1(func(m machine, message value.Str) value.Unit {
		if l < w.log.least {
			return value.Unit{}
		}
		to, stamp := pick[io.Writer](w.log.file != nil, w.log.file, w.Stderr), isoText(time.Now())
		if w.log.asJSON {
			writeLine(m, to, fmt.Sprintf(`{"ts":"%s","level":"%s","msg":%s}`, stamp, l, value.ToJSON(m, message)))
		} else {
			writeLine(m, to, fmt.Sprintf("[%s] %s: %s", stamp, l, message))
		}
		return value.Unit{}
	})
}

func (g *logger) setFormat(_ machine, format value.Str) value.Value {
	if format != "text" && format != "json" {
		return failure("log.set_format: unknown format `%s`; expected text|json", format)
	}
	g.asJSON = format == "json"
	return done()
}

func (g *logger) setLevel(_ machine, name value.Str) value.Value {
	for l := debugLevel; l <= errorLevel; l++ {
		if l.String() == string(name) {
			g.least = l
			return done()
		}
	}
	return failure("log.set_level: unknown level `%s`; expected debug|info|warn|error", name)
}

func (g *logger) setSink(_ machine, path value.Str) value.Value {
	var file *os.File
	if path != "-" {
		var err error
		if file, err = os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
			return failure("log.set_sink `%s`: %s", path, cause(err))
		}
	}
	if g.file != nil {
		g.file.Close()
	}
	g.file = file
	return done()
}
