package manifest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/internal/conn"
)

// check tries each object as a dry run, and fails for what the other objects cannot cure.
func (a *applier) check(ctx context.Context) error {
	began := time.Now()
	return a.each(ctx, slices.Concat(a.plan.first, a.plan.rest), func(ctx context.Context, object Object) error {
		kind := object.GroupVersionKind()
		if versions := a.plan.versions[kind.GroupKind()]; versions != nil {
			if !slices.Contains(versions, kind.Version) {
				return fmt.Errorf("its CRD serves %s, not %s", strings.Join(versions, " and "), kind.Version)
			}
			return nil
		}
		if slices.Contains(a.plan.aggregated, kind.Version+"."+kind.Group) {
			return nil
		}
		_, err := a.send(ctx, object, metav1.DryRunAll)
		if meta.IsNoMatchError(err) {
			return a.unknownKind(ctx, kind, time.Since(began))
		}
		return a.incurable(err)
	})
}

func (a *applier) unknownKind(ctx context.Context, kind schema.GroupVersionKind, waited time.Duration) error {
	err := fmt.Errorf("the cluster does not serve the kind %q in %q", kind.Kind, kind.GroupVersion())
	if known, mapErr := a.mapper.RESTMapping(kind.GroupKind()); mapErr == nil {
		err = fmt.Errorf("%w: it does in %q", err, known.GroupVersionKind.GroupVersion())
	} else {
		err = fmt.Errorf("%w: check the spelling, and that its CRD is installed or among the manifests", err)
	}
	if conn.BuiltInGroup(kind.Group) {
		return err
	}
	// Discovery leaves out an aggregated API that is still starting.
	_, groupErr := getPath(ctx, a.conn, "/apis/"+kind.GroupVersion().String())
	if apierrors.IsServiceUnavailable(groupErr) {
		return groupErr
	}
	if waited < cacheLag {
		return notYet{err}
	}
	return err
}

// incurable returns err if the real request is sure to get it too, or if it says nothing about the object.
func (a *applier) incurable(err error) error {
	var status apierrors.APIStatus
	switch {
	case err == nil, deniedByWebhook(err), serverSays(err, "failed calling webhook"):
		return nil // a webhook may be among the manifests, or look for an object that is
	case !errors.As(err, &status), cannotBeDecoded(err):
		return err
	case apierrors.IsConflict(err):
		return notYet{err} // the object changed meanwhile, and has not been checked
	case apierrors.IsNotFound(err):
		details := status.Status().Details
		if details != nil && details.Kind == "namespaces" && !slices.Contains(a.plan.namespaces, details.Name) {
			return fmt.Errorf("%w: create it first, or add it to the manifests", err)
		}
		return nil
	case apierrors.IsInvalid(err) && (a.plan.mayMutate || serverSays(err, "ValidatingAdmissionPolicy")),
		apierrors.IsForbidden(err), apierrors.IsAlreadyExists(err), apierrors.IsInternalError(err):
		return nil
	}
	return err
}

// cannotBeDecoded recognises an unknown field or a wrong type in a patch, which no admission plugin gets to mend.
func cannotBeDecoded(err error) bool {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return cause.Field == "patch"
}
