package box

import "context"

// Hears reports whether a command's Writes will hear of its changes.
func (b *Box) Hears(context.Context) bool { return false }
