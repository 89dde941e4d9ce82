@echo off
rem Finds or fetches a Python, and hands over to files\launcher.pyz. Arguments go to the tonewright command.
rem No path is expanded outside quotes or inside brackets, where its own brackets and ampersands would be read as code.
setlocal DisableDelayedExpansion
title Tonewright
set "tw_files=%~dp0files"
set "tw_home=%LOCALAPPDATA%\Tonewright"
if defined TONEWRIGHT_HOME set "tw_home=%TONEWRIGHT_HOME%"
set "tw_python=cpython-3.12-windows-x86_64-none"
set "UV_PYTHON_INSTALL_DIR=%tw_home%\app\python"
rem A Python from the Microsoft Store would hide what it writes under AppData from other programs.
if not defined UV_PYTHON_PREFERENCE set "UV_PYTHON_PREFERENCE=only-managed"
if not defined UV_SYSTEM_CERTS set "UV_SYSTEM_CERTS=true"

if not exist "%tw_files%\uv.exe" goto packed
mkdir "%tw_home%\app" 2>nul
mkdir "%tw_home%\logs" 2>nul
"%tw_files%\uv.exe" python find --no-cache --system --no-project %tw_python% >nul 2>nul
if not errorlevel 1 goto start
echo Fetching Python (about 30 MB). The studio's libraries follow: 0.8 GB, or 3.6 GB with CUDA. 1>&2
"%tw_files%\uv.exe" python install --no-cache --no-bin --no-registry %tw_python% 2>"%tw_home%\logs\python.log"
if errorlevel 1 goto no_python

:start
"%tw_files%\uv.exe" run --no-cache --no-project --python %tw_python% python -I "%tw_files%\launcher.pyz" "%tw_home%\." %*
set "tw_status=%errorlevel%"
if not "%~1"=="" exit /b %tw_status%
if %tw_status%==0 exit /b 0
if %tw_status%==130 exit /b 130
if not %tw_status%==3 echo The studio stopped. Its log is in "%tw_home%\logs" 1>&2
goto hold

:packed
echo Extract the whole archive first: right-click it, choose Extract All, and start Tonewright from the new folder. 1>&2
goto hold

:no_python
type "%tw_home%\logs\python.log" 1>&2
echo Python could not be fetched; check the connection, then start again. The log is "%tw_home%\logs\python.log" 1>&2

:hold
if "%~1"=="" pause
exit /b 1
