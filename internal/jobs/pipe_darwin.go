package jobs

func widenPipe(int, int) {}
