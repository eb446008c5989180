package kind

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

// withArchive calls read with the tar stream of a file, which may be compressed with gzip.
func withArchive(name string, read func(io.Reader) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if unzipped, err := gzip.NewReader(file); err == nil {
		return read(unzipped)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return read(file)
}

// archiveIndex is what an archive says about its images, in Docker's layout, in OCI's, or in both.
type archiveIndex struct {
	docker []struct {
		Config   string
		RepoTags []string
	}
	oci struct {
		Manifests []struct{ Annotations map[string]string }
	}
}

// archiveTags lists the names that importing an archive gives.
func archiveTags(name string) (tags, error) {
	var index archiveIndex
	if err := withArchive(name, index.read); err != nil {
		return nil, fmt.Errorf("not a whole image archive, as `docker save` writes it: %w", err)
	}
	found := index.tags()
	if len(found) == 0 {
		return nil, errors.New("the archive names no image: save it by name, as in `docker save --output app.tar app:dev`")
	}
	return found, nil
}

func (a *archiveIndex) read(stream io.Reader) error {
	files := tar.NewReader(stream)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch path.Clean(header.Name) {
		case "manifest.json":
			err = json.NewDecoder(files).Decode(&a.docker)
		case "index.json":
			err = json.NewDecoder(files).Decode(&a.oci)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
}

func (a *archiveIndex) tags() tags {
	found := tags{}
	for _, entry := range a.docker {
		for _, name := range entry.RepoTags {
			name, id := fullName(name), asDigest(entry.Config)
			if _, again := found[name]; again {
				id = "" // one name for several platforms: only the node knows which is its own
			}
			found[name] = id
		}
	}
	if len(found) > 0 {
		return found
	}
	for _, entry := range a.oci.Manifests {
		// With no slash or colon it is a bare tag, which names nothing.
		name := cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])
		if strings.ContainsAny(name, "/:") {
			found[name] = ""
		}
	}
	return found
}
