package conn

import "context"

// EndWith returns a child of ctx that also ends when other does, with other's cause.
func EndWith(ctx, other context.Context) (context.Context, context.CancelFunc) {
	linked, cancel := context.WithCancelCause(ctx)
	end := func() { cancel(context.Cause(other)) }
	// AfterFunc runs on another goroutine, which a request could overtake.
	if other.Err() != nil {
		end()
	}
	unlink := context.AfterFunc(other, end)
	return linked, func() {
		unlink()
		cancel(nil)
	}
}
