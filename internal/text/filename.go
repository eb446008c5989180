package text

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// digestLength is the number of hex digits that tell changed names apart.
const digestLength = 8

var (
	unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)
	safeName     = regexp.MustCompile(`^[a-z0-9]+(?:-[a-z0-9]+)*$`)
	deviceName   = regexp.MustCompile(`^(?:con|prn|aux|nul|com\d|lpt\d)$`)
)

// FileName turns s into at most limit (10 or more) lower-case letters, digits and hyphens: a name that every file
// system and CI server accepts. A name that had to be changed ends in a digest of s, so different texts stay apart.
func FileName(s string, limit int) string {
	if len(s) <= limit && safeName.MatchString(s) && !deviceName.MatchString(s) {
		return s
	}
	return strings.TrimLeft(Slug(s, limit-digestLength-1)+"-"+Digest(s), "-")
}

// Slug returns the ASCII words of s in lower case, joined by hyphens and cut to limit. It may be empty.
func Slug(s string, limit int) string {
	slug := strings.TrimLeft(unsafeInName.ReplaceAllString(strings.ToLower(printable(s)), "-"), "-")
	return strings.TrimRight(slug[:min(len(slug), limit)], "-")
}

// Digest returns eight hex digits that stand for s.
func Digest(s string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:digestLength]
}
