/* What `msrgate run` does to a command, short of the device. */
#include "tests/unit/scratch.h"
#include "tools/preload/protocol.h"
#include "tools/run/program.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <elf.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#define LIBRARY "\"${MSRGATE%/bin/*}\"/lib/msrgate/libmsrgate-run.so"
#define IS_PRELOADED "grep -q libmsrgate-run /proc/self/maps"
#define assert_shell(command) assert_int_equal(system(command), 0)

static void the_exit_status_is_the_commands(void **state)
{
    (void)state;
    assert_int_equal(run_msrgate("run true").status, 0);
    assert_int_equal(run_msrgate("run -- sh -c 'exit 42'").status, 42);
    assert_int_equal(run_msrgate("run").status, 2);
    assert_int_equal(run_msrgate("run -- /dev/null").status, 126);
    struct run run = run_msrgate("run -- no-such-tool");
    assert_int_equal(run.status, 127);
    assert_contains(run.err, "cannot run no-such-tool");
}

static void the_command_gets_its_arguments_and_streams(void **state)
{
    (void)state;
    struct run run = run_msrgate("run printf '%s|' --merge -- 'a b'");

    assert_string_equal(run.out, "--merge|--|a b|");
    assert_string_equal(run.err, "");
    assert_shell("test \"$(echo in | \"$MSRGATE\" run cat)\" = in");
    assert_shell("test \"$(\"$MSRGATE\" run ls /proc/self/fd)\" = \"$(ls /proc/self/fd)\"");
    assert_shell("\"$MSRGATE\" run sh -c 'test ! -e /proc/$$/fd/0' <&- >&- 2>&-");
}

static void signals_reach_the_command_and_end_run(void **state)
{
    (void)state;
    int status = system("exec \"$MSRGATE\" run sh -c 'kill -TERM $$'");

    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGTERM);
    assert_shell("mkfifo ready; \"$MSRGATE\" run sh -c 'trap \"exit 7\" USR1; echo >ready;"
                 " while :; do sleep 0.01; done' & read x <ready; kill -USR1 $!; wait $!;"
                 " test $? = 7");
    assert_shell("test \"$(\"$MSRGATE\" run grep -E '^Sig(Blk|Ign)' /proc/self/status)\" ="
                 " \"$(grep -E '^Sig(Blk|Ign)' /proc/self/status)\"");
}

/* This process plays the companion. */
static void assert_waits_for_last_word(const char *command)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    const struct timeval patience = {.tv_sec = 10};
    struct request request;

    assert_int_equal(bind(listener, &address, sizeof(address.sun_family)) ||
                         getsockname(listener, &address, &size) || listen(listener, 1) ||
                         setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)),
                     0);
    AUTO_FREE char *line =
        xasprintf("LD_PRELOAD=%s " SOCKET_VARIABLE "=%s " COMMAND_VARIABLE "=$$ exec %s", LIBRARY,
                  address.sun_path + 1, command);
    FILE *tool = popen(line, "r");
    int link = accept(listener, NULL, NULL);

    assert_int_equal(recv(link, &request, sizeof(request), 0), sizeof(request));
    assert_int_equal(request.kind, COMMAND_ENDS);
    usleep(50000);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), 0);
    close(link);
    assert_int_equal(pclose(tool), 0);
}

static void the_command_ends_only_after_the_companion_has_spoken(void **state)
{
    (void)state;
    assert_waits_for_last_word("/bin/true");
    assert_waits_for_last_word("dash -c :"); /* leaves through _exit */
}

static void children_inherit_the_library_beside_others(void **state)
{
    (void)state;
    assert_int_not_equal(system(IS_PRELOADED), 0);
    assert_int_equal(run_msrgate("run sh -c 'env " IS_PRELOADED "'").status, 0);
    assert_shell("LD_PRELOAD=libm.so.6 \"$MSRGATE\" run sh -c '" IS_PRELOADED
                 " && grep -q libm.so /proc/self/maps'");
}

static void an_installed_tree_may_be_anywhere(void **state)
{
    (void)state;
    assert_shell("mkdir -p a/bin && cp \"$MSRGATE\" a/bin");
    assert_shell("a/bin/msrgate run true 2>&1 | grep -q 'cannot read .*libmsrgate-run.so'");
    assert_shell("mkdir -p a/lib/msrgate && cp " LIBRARY " a/lib/msrgate");
    assert_shell("ln -s a/bin/msrgate link && ./link run " IS_PRELOADED);
    assert_shell("mv a 'a b' && 'a b/bin/msrgate' run sh -c 'cd /; " IS_PRELOADED "'");
    assert_shell("mv 'a b' a:b; a:b/bin/msrgate run touch ran 2>said;"
                 " test $? = 1 && test ! -e ran && grep -q 'a path without :' said");
}

static void write_elf(const char *name, unsigned char class, uint32_t segment_type)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } file = {{.e_ident = ELFMAG, .e_phoff = sizeof(file.header), .e_phnum = 1}, {segment_type}};
    AUTO_FCLOSE FILE *stream = fopen(name, "w");

    file.header.e_ident[EI_CLASS] = class;
    assert_int_equal(fwrite(&file, sizeof(file), 1, stream), 1);
    assert_int_equal(chmod(name, 0755), 0);
}

static void programs_that_cannot_be_helped_are_named(void **state)
{
    (void)state;
    write_elf("dynamic", ELFCLASS64, PT_INTERP);
    write_elf("static", ELFCLASS64, PT_LOAD);
    write_elf("narrow", ELFCLASS32, PT_INTERP);
    scratch_write("script", "#! ./static -x\n");
    scratch_write("loop", "#!./loop\n");
    scratch_write("empty", "");
    assert_null(program_obstacle("./dynamic"));
    assert_null(program_obstacle("./loop"));
    assert_null(program_obstacle("./empty"));
    assert_string_equal(program_obstacle("./static"), "is statically linked");
    assert_string_equal(program_obstacle("./script"), "is statically linked");
    assert_string_equal(program_obstacle("./narrow"), "is a 32-bit program");

    struct run run = run_msrgate("run busybox sh -c 'exit 3'");
    assert_int_equal(run.status, 3);
    assert_contains(run.err, "busybox is statically linked, so `run` cannot help it");
}

static void the_library_needs_only_libc_and_exports_only_its_names(void **state)
{
    (void)state;
    assert_shell("test \"$(objdump -p " LIBRARY " | awk '/NEEDED/ {print $2}')\" = libc.so.6");
    assert_shell("names() { nm -Dj --defined-only --without-symbol-versions \"$1\"; };"
                 " names \"$(ldd " LIBRARY " | awk '/libc.so/ {print $3}')\" >libc;"
                 " names " LIBRARY " >ours; grep -qx pwrite64 ours && ! grep -vxFf libc ours");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exit_status_is_the_commands),
        cmocka_unit_test(the_command_gets_its_arguments_and_streams),
        cmocka_unit_test(signals_reach_the_command_and_end_run),
        cmocka_unit_test(the_command_ends_only_after_the_companion_has_spoken),
        cmocka_unit_test(children_inherit_the_library_beside_others),
        cmocka_unit_test(an_installed_tree_may_be_anywhere),
        cmocka_unit_test(programs_that_cannot_be_helped_are_named),
        cmocka_unit_test(the_library_needs_only_libc_and_exports_only_its_names),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
