package conn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/restmapper"
)

// ErrUnknownResource means that the cluster serves no such resource.
var ErrUnknownResource = errors.New("unknown resource")

// discoveryLag is how long a new CRD is given to show up in discovery.
const discoveryLag = 2 * time.Second

// discover reads what the cluster serves now. Groups whose aggregated API is broken are left out.
func (c *Conn) discover(ctx context.Context) ([]*restmapper.APIGroupResources, error) {
	// The discovery client takes no context, so the transport supplies it.
	bound := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		return c.http.Transport.RoundTrip(r.WithContext(ctx))
	})}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, bound)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(client)
	if err != nil {
		return nil, fmt.Errorf("discovering the cluster's resources: %w", err)
	}
	return groups, nil
}

// Mapper returns a mapper over what the cluster serves now.
func (c *Conn) Mapper(ctx context.Context) (meta.RESTMapper, error) {
	groups, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	return restmapper.NewDiscoveryRESTMapper(groups), nil
}

// Resolve finds the resource of an address. Nothing is cached, since suites install and replace CRDs.
func (c *Conn) Resolve(ctx context.Context, address Address) (Resource, error) {
	for resource, short := range shortNames {
		if resource.answers(address, short) {
			return resource, nil
		}
	}
	var found Resource
	began := time.Now()
	retryable := func(err error) bool {
		return Transient(err) || errors.Is(err, ErrUnknownResource) && time.Since(began) < discoveryLag
	}
	err := Retry(ctx, retryable, func(ctx context.Context) error {
		groups, err := c.discover(ctx)
		if err == nil {
			found, err = find(groups, address)
		}
		return err
	})
	return found, err
}

func find(groups []*restmapper.APIGroupResources, address Address) (Resource, error) {
	var found []Resource
	for _, group := range groups {
		if resource, ok := findInGroup(group, address); ok {
			found = append(found, resource)
		}
	}
	if len(found) == 0 {
		name := address.Resource
		if name == "" {
			name = strings.TrimSpace(address.Kind.GroupKind().String() + " " + address.Kind.Version)
		}
		return Resource{}, fmt.Errorf("%w %q: the cluster does not serve it; check the spelling "+
			"with `kubectl api-resources`, and that its CRD is installed", ErrUnknownResource, name)
	}
	// As in kubectl, built-in groups come first and win. Between two custom ones a guess could judge the wrong object.
	if len(found) > 1 && !scheme.Scheme.IsGroupRegistered(found[0].Group) {
		return Resource{}, fmt.Errorf("resource %q is ambiguous: write %q or %q",
			address.Resource, found[0].GroupResource().String(), found[1].GroupResource().String())
	}
	return found[0], nil
}

func findInGroup(group *restmapper.APIGroupResources, address Address) (Resource, bool) {
	versions := append([]metav1.GroupVersionForDiscovery{group.Group.PreferredVersion}, group.Group.Versions...)
	for _, version := range versions {
		if address.Kind.Version != "" && address.Kind.Version != version.Version {
			continue
		}
		served := group.VersionedResources[version.Version]
		for _, api := range served {
			resource := Resource{Kind: api.Kind, Namespaced: api.Namespaced}
			resource.Group, resource.Version, resource.Resource = group.Group.Name, version.Version, api.Name
			if strings.Contains(api.Name, "/") || !resource.answers(address, slices.Concat(api.ShortNames, []string{api.SingularName})...) {
				continue
			}
			resource.Scalable = slices.ContainsFunc(served, func(sub metav1.APIResource) bool { return sub.Name == api.Name+"/scale" })
			return resource, true
		}
	}
	return Resource{}, false
}
