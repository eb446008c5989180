// Package text words what allpods writes, and keeps text from pods, events and users from acting on whatever displays it.
package text
