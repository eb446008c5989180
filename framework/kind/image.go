package kind

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/distribution/reference"

	"github.com/allpods/allpods/internal/host"
)

// image is one entry of Provider.Images.
type image struct {
	source string
	// archive is "" for an image that is in the engine.
	archive string
	tags    []tag
}

// tag is a name that the nodes must know an image by.
type tag struct {
	// name is in full, as containerd has it.
	name string
	// id is the digest of the image's config, or "" if that is not known.
	id string
}

func findImages(ctx context.Context, e engine, sources []string) ([]image, error) {
	images := make([]image, len(sources))
	for i, source := range sources {
		var err error
		if images[i], err = findImage(ctx, e, source); err != nil {
			return nil, fmt.Errorf("image %q: %w", source, err)
		}
	}
	return images, nil
}

func findImage(ctx context.Context, e engine, source string) (image, error) {
	if isArchivePath(source) {
		path, err := host.Find(source)
		if err != nil {
			return image{}, err
		}
		tags, err := archiveTags(path)
		return image{source: source, archive: path, tags: tags}, err
	}
	name, err := reference.ParseDockerRef(source)
	if _, tagged := name.(reference.Tagged); err != nil || !tagged || strings.HasPrefix(source, "sha256:") {
		return image{}, fmt.Errorf("give a name such as app:dev (`%s tag` makes one), or the path of an archive", e.name)
	}
	id, err := e.run(ctx, "image", "inspect", "--format", "{{.Id}}", source)
	if err != nil {
		return image{}, fmt.Errorf("%s does not have it, so build or pull it first: %w", e.name, err)
	}
	return image{source: source, tags: []tag{{name: name.String(), id: asDigest(id)}}}, nil
}

// isArchivePath goes by the spelling alone, since a program often lies beside the test under its image's name.
func isArchivePath(source string) bool {
	for _, suffix := range []string{".tar", ".tar.gz", ".tgz"} {
		if strings.HasSuffix(source, suffix) {
			return true
		}
	}
	return filepath.IsAbs(source) || strings.HasPrefix(source, ".")
}

// fullName spells a name as the kubelet asks for it: "app" is "docker.io/library/app:latest".
// One that is not valid stays as it is.
func fullName(name string) string {
	full, err := reference.ParseDockerRef(name)
	if err != nil {
		return name
	}
	return full.String()
}

func asDigest(id string) string { return "sha256:" + strings.TrimPrefix(id, "sha256:") }
