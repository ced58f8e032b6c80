package image

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// silence is how long a registry may send nothing.
	silence = time.Minute
	// tagPatience is how long a registry has to say whether a cached tag has moved.
	tagPatience = 5 * time.Second
)

func (c *Cache) pull(ctx context.Context, reference string, pin digest.Digest, progress Progress) (*Image, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, problem.Invalid(ReasonBadReference, "%s", line("%v", err)).
			Fix("write it as [REGISTRY/]NAME[:TAG], in lower case; a directory starts with / or ./")
	}
	source := ref.Context().Name()
	if !pin.IsZero() {
		if image, err := c.openFrom(ctx, source, pin); !errors.Is(err, fs.ErrNotExist) {
			return image, err
		}
		ref = ref.Context().Digest("sha256:" + pin.String())
	} else if image, err := c.cachedTag(ctx, ref); image != nil || err != nil {
		return image, err
	}
	if c.BeforePull != nil {
		if err := c.BeforePull(ctx); err != nil {
			return nil, err
		}
	}
	r, err := dial(ctx, ref.Context())
	if err != nil {
		return nil, err
	}
	defer r.close()
	data, err := r.get(ref)
	if err != nil {
		return nil, err
	}
	id := digest.Of(data)
	if !pin.IsZero() && id != pin {
		return nil, corrupt("the registry sent a manifest with the digest sha256:%s", id)
	}
	if err := c.unpack(ctx, id, progress, func() (packed, error) { return follow(r, data) }); err != nil {
		return nil, err
	}
	if pin.IsZero() {
		if err := c.remember(ref.Name(), memo{Digest: id}); err != nil {
			return nil, err
		}
	}
	return c.vouch(ctx, source, id)
}

// cachedTag opens what a tag named before, if it still does or the registry cannot say. Otherwise it returns nil.
func (c *Cache) cachedTag(ctx context.Context, tag name.Reference) (*Image, error) {
	image, err := c.openFrom(ctx, tag.Context().Name(), c.recall(tag.Name()).Digest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	brief, cancel := context.WithTimeout(ctx, tagPatience)
	defer cancel()
	r, err := dial(brief, tag.Context())
	if err != nil {
		return nil, errors.Join(err, image.Close())
	}
	defer r.close()
	// Registries do not count HEAD against a quota of pulls.
	switch now, err := r.puller.Head(brief, tag); {
	case err == nil && now.Digest.Hex == image.Digest.String():
		return image, nil
	case problem.Is(r.explain(err), ReasonUnreachable):
		image.Notice = stale(tag.String(), image.Digest)
		return image, nil
	}
	return nil, image.Close()
}

// registry is one repository, reached with Docker's credentials.
type registry struct {
	ctx    context.Context
	repo   name.Repository
	puller *remote.Puller
	close  func()
}

func dial(ctx context.Context, repo name.Repository) (*registry, error) {
	dialer := net.Dialer{Timeout: silence / 2}
	web := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: silence / 2,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatient{conn}, nil
		},
	}
	puller, err := remote.NewPuller(remote.WithTransport(web), remote.WithAuthFromKeychain(keychain{}), remote.WithUserAgent("bailey"))
	return &registry{ctx: ctx, repo: repo, puller: puller, close: web.CloseIdleConnections}, err
}

// keychain is Docker's, with a name for its errors.
type keychain struct{}

func (keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	found, err := authn.DefaultKeychain.Resolve(target)
	if err != nil {
		return nil, problem.Refused(ReasonDenied, "Docker's credentials cannot be read: %s", line("%v", err)).
			Fix("mend ~/.docker/config.json, or set DOCKER_CONFIG to another directory")
	}
	return found, nil
}

// impatient is a connection that gives up on silence.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (r *registry) get(ref name.Reference) ([]byte, error) {
	found, err := r.puller.Get(r.ctx, ref)
	if err != nil {
		return nil, r.explain(err)
	}
	return found.Manifest, nil
}

func (r *registry) manifest(id digest.Digest) (io.ReadCloser, error) {
	data, err := r.get(r.repo.Digest("sha256:" + id.String()))
	return io.NopCloser(bytes.NewReader(data)), err
}

// blob asks only the registry, whatever other addresses a manifest offers.
func (r *registry) blob(id digest.Digest) (io.ReadCloser, error) {
	layer, err := r.puller.Layer(r.ctx, r.repo.Digest("sha256:"+id.String()))
	if err != nil {
		return nil, r.explain(err)
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, r.explain(err)
	}
	return download{content, r}, nil
}

// download keeps a broken connection from being blamed on the image.
type download struct {
	io.ReadCloser
	from *registry
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		err = d.from.explain(err)
	}
	return n, err
}

func (r *registry) explain(err error) error {
	if orElse(err, nil) != nil || err == nil {
		return err
	}
	host, status := r.repo.RegistryStr(), 0
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		status = answer.StatusCode
	}
	_, network := errors.AsType[net.Error](err)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return problem.Refused(ReasonDenied, "%s denies access to it, or has no such image", host).Fix("check the name, or run `docker login %s`", host)
	case status == http.StatusNotFound:
		return problem.Missing(ReasonMissing, "%s does not have it", host).Fix("check the name and the tag; a directory starts with / or ./")
	// The library joins the errors of its first requests as text.
	case status != 0 || network || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), `Get "http`):
		return problem.Refused(ReasonUnreachable, "%s cannot be reached: %s", host, line("%v", err)).Fix("check the network and the registry's name, and try again")
	default:
		return damaged(err)
	}
}
