<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-rtrace">
    <comment>rtrace trace</comment>
    <icon name="rtrace"/>
    <glob pattern="*.rtrace"/>
  </mime-type>
</mime-info>
