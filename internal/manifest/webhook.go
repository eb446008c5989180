package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
)

// WaitForWebhook creates probe as a dry run until answered accepts the admitted object or the refusal.
func WaitForWebhook(ctx context.Context, c *conn.Conn, mayHeal func(error) bool, probe runtime.Object, answered func(runtime.Object, error) bool) error {
	if value := reflect.ValueOf(probe); value.Kind() != reflect.Pointer || value.IsNil() {
		return errors.New("WaitForWebhook needs a probe: a pointer to an object that the webhook refuses or changes")
	}
	if answered == nil {
		return errors.New("WaitForWebhook needs a function that recognises the webhook's answer, and got nil")
	}
	request, err := probeRequest(c, probe)
	if err != nil {
		return fmt.Errorf("WaitForWebhook: %w", err)
	}
	text.ConcealObject(request.Object)
	var resource conn.Resource
	err = retry(ctx, c, mayHeal, func(ctx context.Context) (err error) {
		if resource.Kind == "" {
			resource, err = c.Resolve(ctx, conn.Address{Kind: request.GroupVersionKind()})
			if err != nil {
				return err
			}
		}
		namespace := resource.Scope(cmp.Or(request.GetNamespace(), metav1.NamespaceDefault))
		result, err := c.Dynamic().Resource(resource.GroupVersionResource).Namespace(namespace).
			Create(ctx, request, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return withoutValues(judgeRefusal(err, answered), request)
		}
		admitted := reflect.New(reflect.TypeOf(probe).Elem()).Interface().(runtime.Object)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(result.Object, admitted); err != nil {
			return err
		}
		if !answered(admitted, nil) {
			return notYet{errors.New("the probe was admitted, but not as expected: check that a webhook's rules and selectors cover it")}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("waiting for a webhook on %s: %w", request.GetKind(), err)
	}
	return nil
}

func probeRequest(c *conn.Conn, probe runtime.Object) (*unstructured.Unstructured, error) {
	kind, err := c.KindOf(probe)
	if err != nil {
		return nil, err
	}
	// The copy goes through JSON, since an unstructured probe may hold values that DeepCopy panics on.
	data, err := json.Marshal(probe)
	if err != nil {
		return nil, err
	}
	request := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, &request.Object); err != nil {
		return nil, err
	}
	request.SetGroupVersionKind(kind)
	request.SetResourceVersion("")
	if request.GetName() == "" && request.GetGenerateName() == "" {
		request.SetGenerateName("probe-")
	}
	return request, nil
}

// judgeRefusal keeps from answered what no webhook said, so that a test for any error cannot pass on it.
func judgeRefusal(err error, answered func(runtime.Object, error) bool) error {
	mayNotCreate := apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) && serverSays(err, "cannot create resource")
	noVerdict := mayNotCreate || conn.Transient(err) || !errors.As(err, new(apierrors.APIStatus))
	switch {
	case awaitsSomething(err):
		return notYet{err}
	case noVerdict && !deniedByWebhook(err):
		return err
	case answered(nil, err):
		return nil
	}
	return notYet{fmt.Errorf("the probe was refused, but not as expected: %w", err)}
}
