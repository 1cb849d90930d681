package remote

// Routes lists each method and path that the server has.
func Routes() (all []string) {
	for path, methods := range routes {
		for method := range methods {
			all = append(all, method+" "+path)
		}
	}
	return all
}
