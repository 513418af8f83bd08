# PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make
CFLAGS += -std=c99 -pedantic -Wall -Wextra $(shell pkg-config --cflags roofline)
LDLIBS += $(shell pkg-config --libs roofline)

least_time: least_time.c
