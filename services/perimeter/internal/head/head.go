// Package head keeps the start of a stream whose length nobody vouches for.
package head

// Buffer takes every write, and keeps the first Limit bytes.
type Buffer struct {
	Limit int
	// OnCut, if set, is called for each write that does not fit.
	OnCut func()

	Data []byte
	Cut  bool
}

func (b *Buffer) Write(p []byte) (int, error) {
	room := b.Limit - len(b.Data)
	if b.Data = append(b.Data, p[:min(len(p), room)]...); len(p) > room {
		if b.Cut = true; b.OnCut != nil {
			b.OnCut()
		}
	}
	return len(p), nil
}
