package wire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
)

func TestTheFormatOfAFrame(t *testing.T) {
	const vector = "\x00\x00\x00\x51" + `{"type":"start","version":1,"program":{"argv":["c2g=","/w=="],"env":[],"dir":""}}`
	message := Message{Type: Start, Version: 1, Program: &Program{Argv: []Raw{"sh", "\xff"}, Env: []Raw{}}}
	var buffer bytes.Buffer
	if err := WriteFrame(&buffer, message); err != nil || buffer.String() != vector {
		t.Fatalf("%q (%v)", &buffer, err)
	}

	buffer.WriteString("next")
	var read Message
	if err := ReadFrame(&buffer, uint32(len(vector)-4), &read); err != nil || !reflect.DeepEqual(read, message) || buffer.String() != "next" {
		t.Errorf("%+v (%v), leaving %q", read, err, &buffer)
	}
	if err := ReadFrame(bytes.NewBufferString(vector), uint32(len(vector)-5), &read); !errors.Is(err, ErrViolation) {
		t.Errorf("one byte over the limit: %v", err)
	}
}
