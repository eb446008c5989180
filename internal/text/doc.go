// Package text words what allpods writes, and is the gate that all of it passes: credentials are masked, and text from
// pods, events and users is kept from acting on whatever displays it.
package text
