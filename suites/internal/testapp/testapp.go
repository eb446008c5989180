// Package testapp is the image of the suites' workload. Package fixture makes objects that run it.
package testapp

import "github.com/allpods/allpods/suites/internal/goimage"

// Image is the name that pods use.
const Image = "localhost/allpods-testapp:dev"

// Package is the program in the image.
const Package = "github.com/allpods/allpods/suites/internal/testapp/app"

// Archive builds the image and returns a path for kind.Provider.Images. It panics if the build fails.
func Archive() string { return goimage.MustBuild(Package, Image) }
