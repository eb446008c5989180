package kind

// When load returns nil, each node's containerd has every image under the names that pods use. A node is skipped only if
// it has that very build, and an import is believed only once the node lists its result.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allpods/allpods/internal/conn"
)

const (
	// appearTimeout bounds the wait for containerd to offer an imported image to the kubelet.
	appearTimeout = 20 * time.Second
	pollInterval  = 100 * time.Millisecond
)

var (
	snapshotterSetting = regexp.MustCompile(`(?m)^\s*snapshotter = ['"]([^'"]+)['"]`)
	errNotImported     = errors.New("after the import: build the image for the node's platform")
)

// load copies each image to the nodes that lack it, and then replaces what still runs an older build.
func (c *cluster) load(ctx context.Context, images []image, say progress) error {
	if len(images) == 0 {
		return nil
	}
	nodes, err := c.nodes(ctx)
	if err != nil {
		return err
	}
	var stores []*imageStore
	for _, n := range nodes {
		if n.runsPods() {
			stores = append(stores, &imageStore{engine: c.engine, node: n.name})
		}
	}
	if err := onEach(ctx, stores, (*imageStore).refresh); err != nil {
		return err
	}
	for _, s := range stores {
		s.before = s.manifests
	}
	for _, img := range images {
		lacking := slices.DeleteFunc(slices.Clone(stores), func(s *imageStore) bool { return s.hasExactly(img.tags) })
		if len(lacking) == 0 {
			say("every node has image %s", img.source)
			continue
		}
		say("loading image %s into %d of %d nodes", img.source, len(lacking), len(stores))
		if err := c.loadOne(ctx, img, lacking); err != nil {
			return fmt.Errorf("loading image %s: %w", img.source, err)
		}
	}
	b := newBuilds(images, stores)
	c.remember(b)
	return c.replaceOldBuilds(ctx, b, say)
}

func (c *cluster) loadOne(ctx context.Context, img image, stores []*imageStore) error {
	if img.archive == "" {
		dir, err := os.MkdirTemp("", "allpods-image-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		img.archive, img.alias = filepath.Join(dir, "image.tar"), fullName(img.source)
		// With no tag, Docker would save all of the repository's.
		name := img.source
		if !strings.Contains(path.Base(name), ":") {
			name += ":latest"
		}
		if _, err := c.engine.run(ctx, "save", "--output", img.archive, name); err != nil {
			return err
		}
		img.tags, err = archiveTags(img.archive)
		if err != nil {
			return err
		}
	}
	return onEach(ctx, stores, func(s *imageStore, ctx context.Context) error { return s.add(ctx, img) })
}

func onEach(ctx context.Context, stores []*imageStore, do func(*imageStore, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range stores {
		group.Go(func() error { return do(s, ctx) })
	}
	return group.Wait()
}

// imageStore is one node's containerd.
type imageStore struct {
	engine engine
	node   string
	// manifests has the digest of each name's manifest. Once the kubelet can use an image, its ID is a name too.
	manifests map[string]string
	// before is what manifests was before this load.
	before map[string]string
}

func (s *imageStore) ctr(ctx context.Context, input io.Reader, args ...string) (string, error) {
	command := []string{"exec", "--privileged", "--interactive", s.node, "ctr", "--namespace=k8s.io", "images"}
	return s.engine.feed(ctx, input, append(command, args...)...)
}

func (s *imageStore) refresh(ctx context.Context) error {
	table, err := s.ctr(ctx, nil, "list")
	s.manifests = map[string]string{}
	for line := range strings.Lines(table) {
		if columns := strings.Fields(line); len(columns) > 2 {
			s.manifests[columns[0]] = columns[2]
		}
	}
	return err
}

// hasExactly reports whether each name is known to stand for this very image, and not for an older build.
func (s *imageStore) hasExactly(want tags) bool {
	for name, id := range want {
		if s.manifests[id] == "" || s.manifests[id] != s.manifests[name] {
			return false
		}
	}
	return true
}

func (s *imageStore) add(ctx context.Context, img image) error {
	config, err := s.engine.run(ctx, "exec", "--privileged", s.node, "containerd", "config", "dump")
	if err != nil {
		return err
	}
	snapshotter := snapshotterSetting.FindStringSubmatch(config)
	if snapshotter == nil {
		return fmt.Errorf("containerd's config on node %s names no snapshotter", s.node)
	}
	// kind's own import demands all platforms, and so fails on an image of which only one was pulled.
	err = withArchive(img.archive, func(archive io.Reader) error {
		_, err := s.ctr(ctx, archive, "import", "--snapshotter="+snapshotter[1], "-")
		return err
	})
	if err != nil {
		return err
	}
	for name := range img.tags {
		// containerd gives an image its ID as a name only if it lacks this label, which an import keeps from the last
		// build. This fails if nothing was imported, and await says why.
		_, _ = s.ctr(ctx, nil, "label", name, "io.cri-containerd.image=")
		if img.alias == "" || img.alias == name {
			continue
		}
		if _, err := s.ctr(ctx, nil, "tag", "--force", name, img.alias); err != nil {
			return err
		}
	}
	return s.await(ctx, img.tags)
}

// await checks the outcome, since an import that found nothing for the node's platform may still succeed.
func (s *imageStore) await(ctx context.Context, want tags) error {
	ctx, cancel := context.WithTimeout(ctx, appearTimeout)
	defer cancel()
	lacking := func(err error) bool { return errors.Is(err, errNotImported) }
	return conn.RetryEvery(ctx, pollInterval, lacking, func(ctx context.Context) error {
		err := s.refresh(ctx)
		for name, id := range want {
			present := s.manifests[name] != "" && (id == "" || s.manifests[id] != "")
			if err == nil && !present {
				err = fmt.Errorf("node %s lacks %s %w", s.node, name, errNotImported)
			}
		}
		return err
	})
}
