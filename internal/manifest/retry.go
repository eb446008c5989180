package manifest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/allpods/allpods/internal/conn"
)

// cacheLag is how long the API server's own caches, of roles, kinds and schemas, are given to follow a change.
const cacheLag = 3 * time.Second

// notYet marks an error that is expected to pass.
type notYet struct{ error }

func (n notYet) Unwrap() error { return n.error }

type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(t)) }

func (timedOut) Unwrap() error { return context.DeadlineExceeded }

// bound ends ctx at the cluster's timeout, or when the cluster is closed.
func bound(ctx context.Context, c *conn.Conn) (context.Context, context.CancelFunc) {
	timeout := c.Timeout()
	ctx, unbind := c.Bind(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
	return ctx, func() {
		cancel()
		unbind()
	}
}

// retry repeats attempt while its error may pass and mayHeal agrees, for at most the cluster's timeout.
func retry(ctx context.Context, c *conn.Conn, mayHeal func(error) bool, attempt func(context.Context) error) error {
	ctx, cancel := bound(ctx, c)
	defer cancel()
	return conn.Retry(ctx, func(err error) bool { return mayPass(err) && mayHeal(err) }, attempt)
}

func mayPass(err error) bool {
	return errors.As(err, new(notYet)) || conn.Transient(err) && !deniedByWebhook(err) && !tooLarge(err)
}

// serverSays reports whether the server's own message, before any masking, has the phrase.
func serverSays(err error, phrase string) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && strings.Contains(status.Status().Message, phrase)
}

// deniedByWebhook is told by the message, since a webhook chooses its own status code.
func deniedByWebhook(err error) bool {
	return serverSays(err, "admission webhook") && serverSays(err, "denied the request")
}

// tooLarge recognises an object that etcd or its client refuses, which the server reports as a 500.
func tooLarge(err error) bool {
	return serverSays(err, "request is too large") || serverSays(err, "message larger than max")
}

// awaitsSomething reports whether a request was refused for want of something that is usually on its way:
// a namespace or kind that was just created, a ServiceAccount, or a new quota's first count.
func awaitsSomething(err error) bool {
	if deniedByWebhook(err) {
		return false
	}
	admissionLags := serverSays(err, "error looking up service account") || serverSays(err, "status unknown for quota")
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsForbidden(err) && admissionLags
}
