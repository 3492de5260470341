# TIMED_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE, [MORE])
# Stops configure and says what to install.
AC_DEFUN([TIMED_MISSING],
    [AC_MSG_ERROR([cannot find $1.
Install $2 (Debian, Ubuntu) or $3 (Fedora, RHEL).$4])])

# TIMED_OPTIONAL(NAME, PKG-CONFIG-MODULE, WHAT-NEEDS-IT, DEBIAN-PACKAGE)
# Sets NAME_CFLAGS, NAME_LIBS, the conditional HAVE_NAME and, in OPTIONAL_CPPFLAGS,
# TIMED_HAVE_NAME as 0 or 1.
AC_DEFUN([TIMED_OPTIONAL], [
    PKG_CHECK_MODULES([$1], [$2], [timed_have=1], [
        timed_have=0
        AC_MSG_WARN([cannot find $2: install $4 to get $3])])
    AM_CONDITIONAL([HAVE_$1], [test $timed_have = 1])
    AC_SUBST([OPTIONAL_CPPFLAGS], ["$OPTIONAL_CPPFLAGS -DTIMED_HAVE_$1=$timed_have"])
])
