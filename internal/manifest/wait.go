package manifest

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

var (
	apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+)`)
	apiVersion  = regexp.MustCompile(`^v\d`)
)

// WaitForAPI blocks until the API server is ready and accepts the credentials.
func WaitForAPI(ctx context.Context, c *conn.Conn) error {
	began := time.Now()
	err := retry(ctx, c, conn.AnyError, func(ctx context.Context) error {
		body, err := getPath(ctx, c, "/readyz")
		if checks := failedCheck.FindAllString(string(body), -1); err != nil && checks != nil {
			return notYet{fmt.Errorf("not ready: %s", strings.ReplaceAll(strings.Join(checks, ", "), "[-]", ""))}
		}
		// A gateway may hide /readyz, and anyone may read it: only /api proves the credentials.
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			_, err = getPath(ctx, c, "/api")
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

// WaitForAPIService blocks until the APIService exists, is Available and answers.
func WaitForAPIService(ctx context.Context, c *conn.Conn, name string) error {
	version, group, ok := strings.Cut(name, ".")
	if !ok || !apiVersion.MatchString(version) || strings.Contains(name, "/") {
		return fmt.Errorf("%q is not the name of an APIService: it is VERSION.GROUP, such as v1beta1.metrics.k8s.io", name)
	}
	path := "/apis/" + group + "/" + version
	if group == "" {
		path = "/api/" + version
	}
	err := retry(ctx, c, conn.AnyError, func(ctx context.Context) error {
		service, err := c.Dynamic().Resource(apiServices).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			err = needCondition(service, "Available")
		}
		if err == nil {
			// The condition outlives a server that has just gone.
			_, err = getPath(ctx, c, path)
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

func getPath(ctx context.Context, c *conn.Conn, path string) ([]byte, error) {
	result := c.Client().Discovery().RESTClient().Get().AbsPath(path).Do(ctx)
	body, _ := result.Raw() // Error gives the same error, with the server's words
	return body, result.Error()
}

// needCondition returns a notYet, with the condition's reason, unless it is True.
func needCondition(object *unstructured.Unstructured, conditionType string) error {
	condition, _ := health.FindCondition(object.Object, conditionType) // the server has validated those of its own kinds
	switch condition.Status {
	case "True":
		return nil
	case "":
		return notYet{fmt.Errorf("it has no condition %s yet", conditionType)}
	default:
		return notYet{errors.New(condition.String())}
	}
}
