package tree

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Reader reads a stream, holding one blob of it at a time.
type Reader struct {
	ctx     context.Context
	src     Source
	content Content
	index   []byte // digests of the blobs, if there are several
	fetched int64
	unread  []byte
}

// NewReader reads the content of a file.
func NewReader(ctx context.Context, src Source, content Content) *Reader {
	return &Reader{ctx: ctx, src: src, content: content}
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.unread, err = r.nextBlob(); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *Reader) remaining() int64 { return r.content.Size - r.fetched + int64(len(r.unread)) }

func (r *Reader) nextBlob() (data []byte, err error) {
	if r.fetched == r.content.Size {
		return nil, io.EOF
	}
	id := r.content.Ref
	if r.content.Size > MaxBlobSize {
		if r.fetched == 0 {
			if r.index, err = r.content.index(r.ctx, r.src); err != nil {
				return nil, err
			}
		}
		id = digest.Digest(r.index[r.fetched/MaxBlobSize*int64(digestSize):])
	}
	data, err = getSized(r.ctx, r.src, id, min(r.content.Size-r.fetched, MaxBlobSize))
	r.fetched += int64(len(data))
	return data, err
}

// index fetches the digests of the blobs of a stream longer than one blob.
func (c Content) index(ctx context.Context, src Source) ([]byte, error) {
	blobs := (c.Size + MaxBlobSize - 1) / MaxBlobSize
	return getSized(ctx, src, c.Ref, blobs*int64(digestSize))
}

func getSized(ctx context.Context, src Source, id digest.Digest, size int64) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := src.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) != size {
		return nil, invalid("the blob %s has %d bytes where %d are declared", id.Short(), len(data), size)
	}
	return data, nil
}

// streamWriter cuts bytes into blobs.
type streamWriter struct {
	sink  Sink
	index []byte
	size  int64
}

// put stores the next blob. Only the last may be shorter than MaxBlobSize.
func (w *streamWriter) put(ctx context.Context, data []byte) error {
	if err := ctx.Err(); err != nil || len(data) == 0 {
		return err
	}
	id, err := w.sink.Put(ctx, data)
	w.index = append(w.index, id[:]...)
	w.size += int64(len(data))
	return err
}

func (w *streamWriter) finish(ctx context.Context) (Content, error) {
	switch {
	case w.size == 0:
		return Content{}, nil
	case w.size <= MaxBlobSize:
		return Content{Size: w.size, Ref: digest.Digest(w.index)}, nil
	}
	ref, err := w.sink.Put(ctx, w.index)
	return Content{Size: w.size, Ref: ref}, err
}

var blobBuffers = sync.Pool{New: func() any { return new([MaxBlobSize]byte) }}

// Write stores all of r, for NewReader.
func Write(ctx context.Context, sink Sink, r io.Reader) (Content, error) {
	return (&streamWriter{sink: sink}).copy(ctx, r, func(int) {})
}

// copy stores all of r, and tells stored the size of each piece.
func (w *streamWriter) copy(ctx context.Context, r io.Reader, stored func(int)) (Content, error) {
	buffer := blobBuffers.Get().(*[MaxBlobSize]byte)
	defer blobBuffers.Put(buffer)
	for {
		n, err := io.ReadFull(r, buffer[:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return Content{}, err
		}
		if err := w.put(ctx, buffer[:n]); err != nil {
			return Content{}, err
		}
		stored(n)
		if n < MaxBlobSize {
			return w.finish(ctx)
		}
	}
}

// Identify returns the name that r's bytes would have in a tree.
func Identify(ctx context.Context, r io.Reader) (Content, error) {
	return Write(ctx, hashOnly{}, r)
}

type hashOnly struct{}

func (hashOnly) Put(_ context.Context, data []byte) (digest.Digest, error) {
	return digest.Of(data), nil
}
