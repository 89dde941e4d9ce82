@echo off
rem Sets up .venv when it is missing or stale, then runs `tonewright ARGS`. `run.bat test` runs the tests.
setlocal DisableDelayedExpansion
rem A .venv whose set-up never finished comes last, since its Python may be the cause.
set tw_first="%~dp0.venv\Scripts\python.exe"
if exist "%~dp0.venv\unfinished" set tw_first=py -3.12
rem 3.12 and 3.11 are preferred: on later ones, Japanese lyrics need a library that has no wheel.
call :try %tw_first%
if errorlevel 1 call :try py -3.12
if errorlevel 1 call :try py -3.11
if errorlevel 1 call :try py -3.13
if errorlevel 1 call :try py -3.14
if errorlevel 1 call :try python
if errorlevel 1 call :try "%~dp0.venv\Scripts\python.exe"
if errorlevel 1 goto no_python
%tw_python% "%~dp0launcher\bootstrap.py" %*
exit /b %errorlevel%

:no_python
echo Tonewright needs Python 3.11 to 3.14; install 3.12 from python.org. 1>&2
exit /b 1

:try
set tw_python=%*
%tw_python% -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))" >nul 2>nul
if "%errorlevel%"=="0" exit /b 0
exit /b 1
