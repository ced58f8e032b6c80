package capsule

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text is a saved file as UTF-8, with no byte order mark. What cannot be
// decoded becomes U+FFFD, which no field may hold.
func Text(file []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // decoders replace, and do not fail
	return strings.ToValidUTF8(string(text), "\ufffd")
}

// reader takes one value, which is at the path given. Unmarshal would not do:
// it takes a name in any case, and the last of two.
type reader func(in *json.Decoder, at string) error

type field struct {
	name     string
	optional bool
	read     reader
}

func read(file []byte, root reader) error {
	if len(file) > MaxFileSize {
		return fmt.Errorf("it is over the limit of %d KiB", MaxFileSize>>10)
	}
	text := Text(file)
	in := json.NewDecoder(strings.NewReader(text))
	err := root(in, "")
	if err == nil {
		if _, err = in.Token(); errors.Is(err, io.EOF) {
			return nil
		}
		err = errors.New("there is text after the end")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is empty or cut short")
	}
	return fmt.Errorf("line %d: %w", strings.Count(text[:in.InputOffset()], "\n")+1, err)
}

func opening(in *json.Decoder, at string, delimiter json.Delim, what string) error {
	token, err := in.Token()
	if err == nil && token != delimiter {
		return fmt.Errorf("%s is not %s", subject(at), what)
	}
	return err
}

func subject(at string) string {
	if at == "" {
		return "the file"
	}
	return at[1:]
}

func object(fields ...field) reader {
	return func(in *json.Decoder, at string) error {
		if err := opening(in, at, '{', "a JSON object"); err != nil {
			return err
		}
		seen := map[string]bool{}
		for in.More() {
			token, err := in.Token()
			if err != nil {
				return err
			}
			name, _ := token.(string)
			i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
			switch {
			case i < 0:
				return fmt.Errorf("%s has the unknown field %.40q", subject(at), name)
			case seen[name]:
				return fmt.Errorf("%s has the field %q twice", subject(at), name)
			}
			seen[name] = true
			if err := fields[i].read(in, at+"."+name); err != nil {
				return err
			}
		}
		if _, err := in.Token(); err != nil {
			return err
		}
		if i := slices.IndexFunc(fields, func(f field) bool { return !f.optional && !seen[f.name] }); i >= 0 {
			return fmt.Errorf("%s lacks the field %q", subject(at), fields[i].name)
		}
		return nil
	}
}

func list[T any](items *[]T, parse func(string) (T, error)) reader {
	item := str(func(text string) error {
		value, err := parse(text)
		*items = append(*items, value)
		return err
	})
	return func(in *json.Decoder, at string) error {
		err := opening(in, at, '[', "a list")
		for i := 0; err == nil && in.More(); i++ {
			err = item(in, fmt.Sprintf("%s[%d]", at, i))
		}
		if err == nil {
			_, err = in.Token()
		}
		return err
	}
}

func str(set func(string) error) reader {
	return func(in *json.Decoder, at string) error {
		token, err := in.Token()
		if err != nil {
			return err
		}
		text, ok := token.(string)
		if !ok {
			return fmt.Errorf("%s is not a string", subject(at))
		}
		if err := set(text); err != nil {
			return fmt.Errorf("%s: %w", subject(at), err)
		}
		return nil
	}
}

func plain[T ~string](into *T) reader {
	return str(func(text string) error {
		*into = T(text)
		return nil
	})
}

func parsed(into encoding.TextUnmarshaler) reader {
	return str(func(text string) error { return into.UnmarshalText([]byte(text)) })
}
