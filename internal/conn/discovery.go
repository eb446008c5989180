package conn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
)

// ErrUnknownResource means that the cluster serves no such resource.
var ErrUnknownResource = errors.New("unknown resource")

// discoveryLag is how long a new CRD is given to show up in discovery.
const discoveryLag = 2 * time.Second

// catalog is what a cluster serves, and the groups that it could not tell about, such as a broken aggregated API.
type catalog struct {
	discovery.DiscoveryInterface
	groups []*restmapper.APIGroupResources
	broken map[schema.GroupVersion]error
}

// ServerGroupsAndResources keeps the partial failure that restmapper drops.
func (c *catalog) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	groups, resources, err := c.DiscoveryInterface.ServerGroupsAndResources()
	c.broken, _ = discovery.GroupDiscoveryFailedErrorGroups(err)
	return groups, resources, err
}

// bufferBody reads the whole body of a response, and leaves it to be read again.
func bufferBody(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close() // it was only read
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

func (c *Conn) discover(ctx context.Context) (*catalog, error) {
	// The discovery client takes no context, so the transport supplies it. Since it never sees a [Quiet] one,
	// it would log an answer that breaks off to stderr: the transport makes that a failed request.
	transport := noteSetbacks(roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := c.http.Transport.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		if _, err := bufferBody(response); err != nil {
			return nil, fmt.Errorf("the answer broke off: %w", err)
		}
		return response, nil
	}))
	bound := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		return transport.RoundTrip(r.WithContext(ctx))
	})}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, bound)
	if err != nil {
		return nil, err
	}
	served := &catalog{DiscoveryInterface: client}
	served.groups, err = restmapper.GetAPIGroupResources(served)
	if err != nil {
		return nil, fmt.Errorf("discovering the cluster's resources: %w", err)
	}
	return served, nil
}

// Mapper returns a mapper over what the cluster serves now.
func (c *Conn) Mapper(ctx context.Context) (meta.RESTMapper, error) {
	served, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	return restmapper.NewDiscoveryRESTMapper(served.groups), nil
}

// NamespacedResources returns those that can be listed, in their preferred versions, as far as discovery answers.
func (c *Conn) NamespacedResources(ctx context.Context) []Resource {
	served, err := c.discover(ctx)
	if err != nil {
		return nil
	}
	var resources []Resource
	for _, group := range served.groups {
		version := schema.GroupVersion{Group: group.Group.Name, Version: group.Group.PreferredVersion.Version}
		for _, api := range group.VersionedResources[version.Version] {
			if api.Namespaced && slices.Contains(api.Verbs, "list") {
				resources = append(resources, Resource{GroupVersionResource: version.WithResource(api.Name), Kind: api.Kind, Namespaced: true})
			}
		}
	}
	return resources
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
		served, err := c.discover(ctx)
		if err == nil {
			found, err = served.find(address)
		}
		return err
	})
	return found, err
}

func (c *catalog) find(address Address) (Resource, error) {
	var found []Resource
	for _, group := range c.groups {
		if resource, ok := findInGroup(group, address); ok {
			found = append(found, resource)
		}
	}
	if len(found) == 0 {
		return Resource{}, c.whyNot(address)
	}
	// As in kubectl, built-in groups come first and win. Between two custom ones a guess could judge the wrong object.
	if len(found) > 1 && !BuiltInGroup(found[0].Group) {
		return Resource{}, fmt.Errorf("resource %q is ambiguous: write %q or %q",
			address.Resource, found[0].GroupResource().String(), found[1].GroupResource().String())
	}
	return found[0], nil
}

// whyNot returns a transient error if the group that was asked for is broken, and else ErrUnknownResource.
func (c *catalog) whyNot(address Address) error {
	name := cmp.Or(address.Resource, strings.TrimSpace(address.Kind.GroupKind().String()+" "+address.Kind.Version))
	advice := "check the spelling with `kubectl api-resources`, and that its CRD is installed"
	for version, err := range c.broken {
		if version.Group != "" && (version.Group == address.Kind.Group || strings.HasSuffix(address.Resource, "."+version.Group)) {
			return apierrors.NewServiceUnavailable(fmt.Sprintf("the API %s is unavailable: %v", version, err))
		}
		advice += fmt.Sprintf("; the API %s is unavailable", version)
	}
	return fmt.Errorf("%w %q: the cluster does not serve it; %s", ErrUnknownResource, name, advice)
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
			for _, sub := range served {
				resource.Scalable = resource.Scalable || sub.Name == api.Name+"/scale"
				resource.HasStatus = resource.HasStatus || sub.Name == api.Name+"/status"
			}
			return resource, true
		}
	}
	return Resource{}, false
}
