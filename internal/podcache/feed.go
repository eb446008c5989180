package podcache

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/allpods/allpods/internal/conn"
)

// A feed is one list and watch of one resource. Its version never goes back: a list or an event that it has passed is
// dropped, so lists and watches can be mixed freely.

// source is what to list and watch. Watchers work on their own copy.
type source struct {
	resource       conn.Resource
	client         conn.ListWatcher
	namespace      string
	labels, fields string
}

func (s source) String() string {
	if s.resource.Scope(s.namespace) == "" {
		return s.resource.GroupResource().String()
	}
	return fmt.Sprintf("%s in namespace %s", s.resource.GroupResource(), s.namespace)
}

func (s source) options() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: s.labels, FieldSelector: s.fields}
}

// feed is a source and how far the cache has followed it.
type feed struct {
	source
	// version is the resource version of the feed as a whole, and versions are those of its objects.
	version  string
	versions map[types.UID]string
	// optional feeds are dropped if they are forbidden, or their CRD is deleted.
	optional bool
	// scales are the latest answers of the scale subresource, unless that is forbidden.
	scales         map[types.UID]*scaleReading
	scaleForbidden error
	broken         error
	// epoch tells the updates of the running watcher from those of one that was stopped.
	epoch int
	stop  context.CancelFunc
}

// advance moves the feed on to version, and reports false for one that it has passed.
// Versions that cannot be ordered, as from some aggregated APIs, are taken as they come.
func (f *feed) advance(version string) bool {
	if order, err := resourceversion.CompareResourceVersion(version, f.version); err == nil && order <= 0 {
		return false
	}
	f.version = version
	return true
}

// reached reports whether version have is known to be at or past want.
func reached(have, want string) bool {
	order, err := resourceversion.CompareResourceVersion(have, want)
	return have == want || err == nil && order >= 0
}

// listing is a consistent list.
type listing struct {
	items   []metav1.Object
	version string
	// partial is set if a limit cut it short.
	partial bool
}

// firstListLimit bounds the first attempt at a list. It doubles with each, so that a lost request is
// repeated and a long list still gets through.
const firstListLimit = 15 * time.Second

// list reads a consistent list, retrying what may pass. With a limit it reads one page.
func (s source) list(ctx context.Context, limit int64) (*listing, error) {
	var result *listing
	patience := firstListLimit
	err := conn.Retry(ctx, conn.Transient, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		result, err = s.listOnce(ctx, limit)
		if ctx.Err() != nil {
			patience *= 2
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", s, err)
	}
	return result, nil
}

func (s source) listOnce(ctx context.Context, limit int64) (*listing, error) {
	result, options := &listing{}, s.options()
	options.Limit = limit
	for {
		page, err := s.client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		header, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			object, err := meta.Accessor(item)
			result.items = append(result.items, object)
			return err
		})
		if err != nil {
			return nil, err
		}
		options.Continue = header.GetContinue()
		result.version, result.partial = header.GetResourceVersion(), options.Continue != ""
		if !result.partial || limit > 0 {
			return result, nil
		}
	}
}
