package goimage_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/suites/internal/goimage"
	"github.com/allpods/allpods/suites/internal/testapp"
)

func TestTheSameProgramGivesTheSameArchive(t *testing.T) {
	g := NewWithT(t)
	build := func() []byte {
		path, err := goimage.Build(t.Context(), testapp.Package, testapp.Image)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(path).To(HaveSuffix(".tar"))
		data, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		return data
	}
	first := build()
	g.Expect(build()).To(Equal(first))
}

func TestAFailedBuildShowsTheCompilersOutput(t *testing.T) {
	_, err := goimage.Build(t.Context(), "./missing", "localhost/missing:dev")
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("directory not found")))
}
