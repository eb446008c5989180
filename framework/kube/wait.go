package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/health"
)

// cacheLag is how long the API server's own caches, of roles, kinds and schemas, are given to follow a change.
const cacheLag = 3 * time.Second

var (
	apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+)`)
	apiVersion  = regexp.MustCompile(`^v\d`)
)

// WaitForAPI blocks until the API server is ready and accepts the credentials, for at most the cluster's
// timeout (see [WithTimeout]). Refused credentials and an untrusted certificate are not waited out.
func (c *Cluster) WaitForAPI(ctx context.Context) error {
	began := time.Now()
	err := c.retry(ctx, func(ctx context.Context) error {
		body, err := c.getPath(ctx, "/readyz")
		if checks := failedCheck.FindAllString(string(body), -1); err != nil && checks != nil {
			return notYet{fmt.Errorf("not ready: %s", strings.ReplaceAll(strings.Join(checks, ", "), "[-]", ""))}
		}
		// A gateway may hide /readyz, and anyone may read it: only /api proves the credentials.
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			_, err = c.getPath(ctx, "/api")
		}
		if apierrors.IsForbidden(err) && time.Since(began) < cacheLag {
			return notYet{err}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("waiting for the API server at %s: %w", c.Config().Host, err)
	}
	return nil
}

// WaitForAPIService blocks until the APIService of that name, such as "v1beta1.metrics.k8s.io", exists,
// is Available and answers through the API server, for at most the cluster's timeout (see [WithTimeout]).
func (c *Cluster) WaitForAPIService(ctx context.Context, name string) error {
	version, group, ok := strings.Cut(name, ".")
	if !ok || !apiVersion.MatchString(version) || strings.Contains(name, "/") {
		return fmt.Errorf("%q is not the name of an APIService: it is VERSION.GROUP, such as v1beta1.metrics.k8s.io", name)
	}
	path := "/apis/" + group + "/" + version
	if group == "" {
		path = "/api/" + version
	}
	err := c.retry(ctx, func(ctx context.Context) error {
		service, err := c.conn().Dynamic().Resource(apiServices).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			err = needCondition(service, "Available")
		}
		if err == nil {
			// The condition outlives a server that has just gone.
			_, err = c.getPath(ctx, path)
		}
		if apierrors.IsNotFound(err) {
			return notYet{err}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("waiting for APIService %s: %w", name, err)
	}
	return nil
}

func (c *Cluster) getPath(ctx context.Context, path string) ([]byte, error) {
	result := c.Client().Discovery().RESTClient().Get().AbsPath(path).Do(ctx)
	body, _ := result.Raw() // Error gives the same error, with the server's words
	return body, result.Error()
}

// notYet marks an error that is expected to pass.
type notYet struct{ error }

func (n notYet) Unwrap() error { return n.error }

type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(t)) }

func (timedOut) Unwrap() error { return context.DeadlineExceeded }

// bound ends ctx at the cluster's timeout, or when the cluster is closed.
func (c *Cluster) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := c.conn().Timeout()
	ctx, unbind := c.conn().Bind(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
	return ctx, func() {
		cancel()
		unbind()
	}
}

// retry repeats attempt while its error may pass, for at most the cluster's timeout.
func (c *Cluster) retry(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	return conn.Retry(ctx, mayPass, attempt)
}

func mayPass(err error) bool {
	return errors.As(err, new(notYet)) || conn.Transient(err) && !deniedByWebhook(err) && !breaksSchema(err)
}

// deniedByWebhook is told by the message, since a webhook chooses its own status code.
func deniedByWebhook(err error) bool {
	return err != nil && strings.Contains(err.Error(), "admission webhook") && strings.Contains(err.Error(), "denied the request")
}

// breaksSchema recognises an unknown field or an unreadable value, which server-side apply reports as a 500.
func breaksSchema(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "failed to create typed patch object") ||
		strings.Contains(err.Error(), "unable to convert unstructured object"))
}

// needCondition returns a notYet, with the condition's reason, unless it is True.
func needCondition(object *unstructured.Unstructured, conditionType string) error {
	switch condition := findCondition(object, conditionType); condition.Status {
	case "True":
		return nil
	case "":
		return notYet{fmt.Errorf("it has no condition %s yet", conditionType)}
	default:
		return notYet{errors.New(condition.String())}
	}
}

func findCondition(object *unstructured.Unstructured, conditionType string) health.Condition {
	conditions, _ := health.Conditions(object.Object) // the server has validated those of its own kinds
	for _, condition := range conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return health.Condition{}
}
