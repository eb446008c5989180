package kind

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/allpods/allpods/internal/host"
)

// image is one entry of Provider.Images.
type image struct {
	source string
	// archive is "" for an image that is in the engine.
	archive string
	tags    tags
	// alias is one more name for a saved image: Podman saves app:dev as localhost/app:dev, which is not what a pod asks for.
	alias string
}

// tags has the names that the nodes must know an image by, in full, as containerd has them.
// Each leads to the image's ID, which is the digest of its config, or to "" if that is not known.
type tags map[string]string

var (
	// archivePath goes by the spelling alone, since a program often lies beside the test under its image's name.
	archivePath = regexp.MustCompile(`^[/.]|\.(?:tar|tar\.gz|tgz)$`)
	hexDigest   = regexp.MustCompile(`[0-9a-f]{64}`)
)

func findImages(ctx context.Context, e engine, sources []string) (images []image, err error) {
	for _, source := range sources {
		img, err := findImage(ctx, e, source)
		if err != nil {
			return nil, fmt.Errorf("image %q: %w", source, err)
		}
		images = append(images, img)
	}
	return images, nil
}

func findImage(ctx context.Context, e engine, source string) (image, error) {
	if archivePath.MatchString(source) {
		path, err := host.Find(source)
		if err != nil {
			return image{}, err
		}
		names, err := archiveTags(path)
		return image{source: source, archive: path, tags: names}, err
	}
	name, err := reference.ParseDockerRef(source)
	if _, tagged := name.(reference.Tagged); err != nil || !tagged || strings.HasPrefix(source, "sha256:") {
		return image{}, fmt.Errorf("give a name such as app:dev (`%s tag` makes one), or the path of an archive", e.name)
	}
	id, err := e.run(ctx, "image", "inspect", "--format", "{{.Id}}", source)
	if err != nil {
		return image{}, fmt.Errorf("%s does not have it, so build or pull it first: %w", e.name, err)
	}
	return image{source: source, tags: tags{name.String(): asDigest(id)}}, nil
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

// asDigest returns the digest that an ID or the name of a file holds, or "".
func asDigest(s string) string {
	if hex := hexDigest.FindString(s); hex != "" {
		return "sha256:" + hex
	}
	return ""
}
