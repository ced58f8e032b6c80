package image

import (
	"context"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which an image cannot be used.
const (
	ReasonBadReference problem.Reason = "image_bad_reference"
	ReasonMissing      problem.Reason = "image_missing"
	ReasonDenied       problem.Reason = "image_denied"
	ReasonUnreachable  problem.Reason = "image_unreachable"
	ReasonCorrupt      problem.Reason = "image_corrupt"
	ReasonTooLarge     problem.Reason = "image_too_large"
	ReasonEscapes      problem.Reason = "image_escapes"
	ReasonPlatform     problem.Reason = "image_wrong_platform"
	ReasonMismatch     problem.Reason = "image_digest_mismatch"
	ReasonCache        problem.Reason = "image_cache_failed"
	ReasonUnsupported  problem.Reason = "image_unsupported"
)

var errNotRegular = errors.New("not a regular file")

// line formats text that may quote an image, which is not to be trusted with a terminal.
func line(format string, args ...any) string {
	return printable.Clip(printable.Line(fmt.Sprintf(format, args...)), 1024)
}

func corrupt(format string, args ...any) error {
	return problem.Refused(ReasonCorrupt, "it is corrupt: %s", line(format, args...)).Fix("build, export or push the image again")
}

func tooLarge(format string, args ...any) error {
	return problem.Refused(ReasonTooLarge, "it is too large: %s", line(format, args...)).
		Fix("use a smaller image, and bring large data in with --mount-ro")
}

func escapes(format string, args ...any) error {
	return problem.Refused(ReasonEscapes, "it reaches outside its own root: %s", line(format, args...)).
		Fix("do not use this image; no ordinary tool builds one like it")
}

func wrongPlatform(has string) error {
	return problem.Refused(ReasonPlatform, "it is for %s, and this host runs linux/%s", line("%s", has), architecture).
		Fix("use an image that is built for linux/%s", architecture)
}

func unreadable(err error) error {
	return problem.Missing(ReasonMissing, "it cannot be read: %s", line("%v", err)).Fix("check the path, and that you may read all that is in it")
}

func cacheFailed(err error) error {
	return orElse(err, problem.Failed(ReasonCache, "the cache cannot be used: %s", line("%v", err)).
		Fix("free some space with `bailey gc`, or set BAILEY_CACHE to another directory"))
}

// damaged blames the image for an error in reading it that has no other name.
func damaged(err error) error { return orElse(err, corrupt("%v", err)) }

// orElse keeps nil, a problem and a cancellation, and replaces any other error.
func orElse(err, otherwise error) error {
	if _, named := errors.AsType[*problem.Problem](err); err == nil || named || errors.Is(err, context.Canceled) {
		return err
	}
	return otherwise
}

func about(ref manifest.Image, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("image %s: %w", line("%s", ref), cacheFailed(err))
}

// CheckRung refuses a rung that cannot give a program another root.
func CheckRung(rung manifest.Rung) error {
	if rung != manifest.RungProcess {
		return nil
	}
	return problem.Refused(ReasonUnsupported, "the process rung runs on the host's own files, and cannot use an image").
		Fix("leave out the image, or --simulated")
}
