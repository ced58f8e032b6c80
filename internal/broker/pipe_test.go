package broker

import (
	"errors"
	"io"
	"testing"

	"github.com/rs/zerolog"
)

func TestAPipeEndsWhenTheStoreFails(t *testing.T) {
	b, err := Start(Config{Name: "test", Store: t.TempDir(), Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Stop()
	pipe, err := b.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	greeting := make([]byte, 4)
	if _, err := io.ReadFull(pipe, greeting); string(greeting) != "INFO" {
		t.Fatalf("read %q, %v", greeting, err)
	}
	b.fail(errors.New("a sync failed"))
	if n, err := pipe.Read(greeting); n != 0 || !errors.Is(err, io.EOF) {
		t.Errorf("read %d more bytes, %v", n, err)
	}
}
