package manifest

import (
	"strings"
	"unicode"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Image names a box's root filesystem: a registry reference, oci:DIR,
// docker-archive:FILE or a directory. Any of them may end in @sha256:DIGEST.
type Image string

// AnyImage in a parent allows every image but not the host's own root.
const AnyImage Image = "*"

// MaxImageSize bounds the text of an Image.
const MaxImageSize = 1024

// ImageKind is where an image comes from.
type ImageKind uint8

// The kinds of image.
const (
	ImageRegistry ImageKind = iota + 1
	ImageLayout
	ImageArchive
	ImageDirectory
)

const pinMark = "@sha256:"

var registryReference = lazy.Regexp(`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9])[A-Za-z0-9_.:/-]*$`)

// Pin returns the digest that i ends in, or zero.
func (i Image) Pin() digest.Digest {
	at := strings.LastIndex(string(i), pinMark)
	if at < 0 {
		return digest.Digest{}
	}
	pin, _ := digest.Parse(string(i)[at+len(pinMark):]) // What is no digest pins nothing, and Validate refuses it.
	return pin
}

// Unpinned is i without its digest.
func (i Image) Unpinned() Image {
	return Image(strings.TrimSuffix(string(i), pinMark+i.Pin().String()))
}

// Pinned is i with this digest in place of any other.
func (i Image) Pinned(pin digest.Digest) Image { return i.Unpinned() + Image(pinMark+pin.String()) }

// Source returns the kind of image, and its path or reference without the digest.
func (i Image) Source() (ImageKind, string) {
	text := string(i.Unpinned())
	if path, ok := strings.CutPrefix(text, "oci:"); ok {
		return ImageLayout, path
	}
	if path, ok := strings.CutPrefix(text, "docker-archive:"); ok {
		return ImageArchive, path
	}
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, ".") {
		return ImageDirectory, text
	}
	return ImageRegistry, text
}

func (i Image) check() *fault {
	const f, forms = "image", "write a registry reference such as python:3.13, or oci:DIR, docker-archive:FILE or ./DIR"
	if i == "" || i == AnyImage {
		return nil
	}
	if broken := checkText(f, string(i), MaxImageSize); broken != nil {
		return broken
	}
	switch kind, source := i.Source(); {
	case strings.ContainsFunc(source, unicode.IsControl):
		return blame(f, "rename it", "holds a control character: %.200q", i)
	case strings.Contains(source, pinMark) || i != i.Unpinned() && i.Pin().IsZero():
		return blame(f, "end it in @sha256: and 64 lowercase hex digits", "has a digest that is not well formed: %.200q", i)
	case source == "" || kind == ImageRegistry && !registryReference().MatchString(source):
		return blame(f, forms, "names no image: %.200q", i)
	}
	return nil
}

func narrowImage(parent, child Manifest) error {
	p, c := parent.Image, child.Image
	switch {
	case p == "", p == c, p == c.Unpinned(), p == AnyImage && c != "":
		return nil
	case p == AnyImage:
		return widens("image", "the host's own root", "only images").Fix("name an image, with --image or in the manifest")
	case c == "":
		c = "the host's own root"
	}
	return widens("image", string(c), "only "+string(p)).Fix("set image to %s, or have it changed in the parent", p)
}
