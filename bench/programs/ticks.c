/* Calls a function each millisecond until it is killed, for tracers that cannot run a command. */
#include <unistd.h>

__attribute__((noipa)) void work(int number)
{
	usleep(1000 + number);
}

int main(void)
{
	for (;;)
		work(0);
}
