/* Sleeps uninterruptibly, as a process stuck in a driver does: a parent waits so for its vfork. */
#include <unistd.h>

int main(void) {
    if (vfork() == 0) pause();
    _exit(0);
}
