package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff returns the pauses between attempts: short at first, and never long enough to eat a deadline.
func Backoff() wait.Backoff {
	return wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: time.Second}
}

// Sleep pauses for d, and reports whether ctx outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Transient reports whether the same request may succeed later: a lost connection, 408, 410, 429 or 5xx.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := status.Status().Code
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests ||
			code == http.StatusRequestTimeout || code == http.StatusGone
	}
	if err == nil || errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, context.Canceled) {
		return false
	}
	unreachable := errors.As(err, new(net.Error))                                                                  // which each failed request's *url.Error is
	cutShort := errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "when reading response body") // client-go's words
	return unreachable || cutShort || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// AnyError makes [Retry] go on whatever the error.
func AnyError(error) bool { return true }

type setbackKey struct{}

// noteSetbacks tells Retry of lost connections and of answers with Retry-After. client-go retries
// both by itself, and forgets them if the context ends meanwhile.
func noteSetbacks(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		setback, asked := r.Context().Value(setbackKey{}).(*atomic.Pointer[error])
		switch {
		case !asked || r.Context().Err() != nil:
		case err != nil:
			setback.Store(&err)
		case response.Header.Get("Retry-After") != "":
			refusal := fmt.Errorf("the server answered %d (%s)", response.StatusCode, strings.ToLower(http.StatusText(response.StatusCode)))
			setback.Store(&refusal)
		}
		return response, err
	})
}

// Retry calls attempt until it returns nil or an error that retryable refuses.
// When ctx ends first, the error wraps its cause and the last real error.
func Retry(ctx context.Context, retryable func(error) bool, attempt func(context.Context) error) error {
	return RetryEvery(ctx, time.Second, retryable, attempt)
}

// RetryEvery is [Retry] with no pause longer than interval, for a wait that a test sits through when all is well.
func RetryEvery(ctx context.Context, interval time.Duration, retryable func(error) bool, attempt func(context.Context) error) error {
	var last error
	setback := new(atomic.Pointer[error])
	ctx = context.WithValue(ctx, setbackKey{}, setback)
	for backoff := Backoff(); ctx.Err() == nil; Sleep(ctx, min(backoff.Step(), interval)) {
		err := attempt(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil: // the error only echoes the context
		case !retryable(err):
			return err
		default:
			last = err
		}
	}
	// An attempt that ran out of its own time says no more than ctx does.
	if noted := setback.Load(); noted != nil && (last == nil || errors.Is(last, context.DeadlineExceeded)) {
		last = *noted
	}
	if last == nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w; last error: %w", context.Cause(ctx), last)
}
